#!/usr/bin/env bash
# Rebuilds the shipped detector from the public data: tools/build_model.sh DATA WORK
# Run it again after a kill, and it goes on where it was.
set -euo pipefail
data=$1 work=$2

material=(
  --stills "$data/stills-train.json" --clear "$data/video-negative-train.json"
  --videos "$data/video/clips/colon10k-1.mp4" --videos "$data/video/clips/colon10k-2.mp4"
  --validation "$data/video-val.json"
)
haustra train "${material[@]}" --start imagenet --out "$work/first" \
  --terms "Kvasir-SEG: research and education" \
  --terms "BKAI NeoPolyp: no terms found; treat as non-commercial research" \
  --terms "PolypGen: sources conflict; treat as CC BY-NC-SA 4.0" \
  --terms "Colon10K: no terms found; treat as non-commercial research"
haustra train "${material[@]}" --start "$work/first/model.onnx" --steps 10000 --out "$work/second"
cp "$work/second/model.onnx" "$(dirname "$0")/../src/haustra/runtime/polyps.onnx"
