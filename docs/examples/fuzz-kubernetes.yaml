# Eight shards of one campaign, as a Kubernetes indexed Job.
apiVersion: batch/v1
kind: Job
metadata: {name: fuzz}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 0  # a finding exits 1, and should not stop or repeat a shard
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: findings, persistentVolumeClaim: {claimName: findings}}]
      containers:
        - name: fuzz
          image: your-server-with-midwire
          volumeMounts: [{name: findings, mountPath: /findings}]
          command: [sh, -c]
          args:
            - >-
              midwire fuzz short.jsonl --to '127.0.0.1:{port}' --target './server {port}'
              --out /findings --seed 7 --time 600 --shard $JOB_COMPLETION_INDEX/8
