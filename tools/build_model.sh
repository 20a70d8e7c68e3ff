#!/usr/bin/env bash
# Rebuilds the shipped detector from the public data: tools/build_model.sh DATA WORK [OPTION...]
# It needs a GPU, or days. Run it again after a kill, and it goes on where it was.
set -euo pipefail
data=$1 work=$2 tools=$(dirname "$0")
shift 2

python "$tools/fold_video_val.py" "$data" "$work"
python "$tools/cut_instruments.py" "$data" "$work/instruments"

train() {
  local out=$work/$1
  [ -f "$out/model.onnx" ] || haustra train --out "$out" --recipe "$@" \
    --stills "$data/stills-train.json" --stills "$data/stills-extra.json" --stills "$data/stomach.json" \
    --stills "$work/video-fit.json" --clear "$data/video-negative-train.json" \
    --instruments "$work/instruments" --validation "$work/video-held-out.json"
}

train teacher "$@" \
  --terms "Kvasir-SEG: research and education" \
  --terms "BKAI NeoPolyp: no terms found; treat as non-commercial research" \
  --terms "PolypGen and EDD2020: sources conflict; treat as CC BY-NC-SA 4.0" \
  --terms "EndoTect, HyperKvasir and the gastric polyps of Zhang et al.: CC BY 4.0"
train student "$@" --teacher "$work/teacher/model.onnx" \
  --videos "$data/video/clips/colon10k-1.mp4" --videos "$data/video/clips/colon10k-2.mp4" \
  --terms "Colon10K: no terms found; treat as non-commercial research"
cp "$work/student/model.onnx" "$tools/../src/haustra/runtime/polyps.onnx"
