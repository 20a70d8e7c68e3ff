#!/usr/bin/env bash
# Rebuilds the shipped detector from the public data: tools/build_model.sh DATA WORK
# Run it again after a kill, and it goes on where it was.
set -euo pipefail
data=$1 work=$2

train() {
  local out=$work/$1
  shift
  [ -f "$out/model.onnx" ] || haustra train --out "$out" --stills "$data/stills-train.json" \
    --clear "$data/video-negative-train.json" --validation "$data/video-val.json" --gamma 0 "$@"
}

train large --recipe large \
  --terms "Kvasir-SEG: research and education" \
  --terms "BKAI NeoPolyp: no terms found; treat as non-commercial research" \
  --terms "PolypGen: sources conflict; treat as CC BY-NC-SA 4.0"
train small --teacher "$work/large/model.onnx" --start imagenet --steps 16000
cp "$work/small/model.onnx" "$(dirname "$0")/../src/haustra/runtime/polyps.onnx"
