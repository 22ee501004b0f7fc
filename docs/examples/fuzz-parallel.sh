#!/bin/sh
# Four shards of one campaign, with GNU parallel. They share their findings and their corpus.
parallel -q midwire fuzz short.jsonl --to '127.0.0.1:{port}' --target './server {port}' \
    --out findings --seed 7 --time 600 --shard {}/4 ::: 1 2 3 4
