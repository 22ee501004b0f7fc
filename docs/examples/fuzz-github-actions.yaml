# Four shards of one campaign each night. Copy this to .github/workflows/, and fill in the two
# steps that are yours.
name: fuzz
on:
  schedule: [{cron: "0 3 * * *"}]
jobs:
  fuzz:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: {shard: [1, 2, 3, 4]}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install git+URL  # where you keep midwire
      - run: make server  # with afl-clang-fast, for coverage
      - run: >-
          midwire fuzz short.jsonl --to '127.0.0.1:{port}' --target './server {port}' --out findings
          --seed ${{ github.run_number }} --time 300 --shard ${{ matrix.shard }}/4
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings-${{ matrix.shard }}
          path: |
            findings
            !findings/**/*.secrets
