#!/usr/bin/env bash
# Rebuilds the shipped detector from the public data: tools/build_model.sh DATA WORK
# Run it again after a kill, and it goes on where it was.
set -euo pipefail
data=$1 work=$2 tools=$(dirname "$0")

train() {
  local out=$work/$1
  shift
  [ -f "$out/model.onnx" ] || haustra train --out "$out" --stills "$data/stills-train.json" \
    --clear "$data/video-negative-train.json" --gamma 0 "$@"
}

mixup=(--mixup discrete:0.5:0.2)
terms=(--terms "Kvasir-SEG: research and education" --terms "BKAI NeoPolyp: no terms found; treat as non-commercial research")
train first-teacher --recipe large --validation "$data/video-val.json" "${terms[@]}" \
  --terms "PolypGen: sources conflict; treat as CC BY-NC-SA 4.0"
train base --teacher "$work/first-teacher/model.onnx" --start imagenet --steps 16000 "${mixup[@]}" --validation "$data/video-val.json"

python "$tools/fold_video_val.py" "$data" "$work"
more=(
  --stills "$data/stills-extra.json" --stills "$data/stomach.json" --stills "$work/video-fit.json"
  --validation "$work/video-held-out.json"
)
train teacher --recipe large --steps 4800 "${more[@]}" "${terms[@]}" \
  --terms "PolypGen and EDD2020: sources conflict; treat as CC BY-NC-SA 4.0" \
  --terms "EndoTect, HyperKvasir and the gastric polyps of Zhang et al.: CC BY 4.0"
train tuned --teacher "$work/teacher/model.onnx" --start "$work/base/model.onnx" --steps 4500 "${mixup[@]}" "${more[@]}"
python "$tools/ship_models.py" "$work/tuned/model.onnx" "$work/teacher/model.onnx" "$work/video-held-out.json"
