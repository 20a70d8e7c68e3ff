#!/usr/bin/env bash
# Rebuilds the shipped detector from the public data: tools/build_model.sh DATA WORK
# Run it again after a kill, and it goes on where it was.
set -euo pipefail
data=$1 work=$2 tools=$(dirname "$0")

train() {
  local out=$work/$1
  shift
  [ -f "$out/model.onnx" ] || haustra train --out "$out" --stills "$data/stills-train.json" \
    --clear "$data/video-negative-train.json" "$@"
}
model() { echo "$work/$1/model.onnx"; }

terms=(--terms "Kvasir-SEG: research and education" --terms "BKAI NeoPolyp: no terms found; treat as non-commercial research")
train first-teacher --recipe large --validation "$data/video-val.json" "${terms[@]}" \
  --terms "PolypGen: sources conflict; treat as CC BY-NC-SA 4.0"
mixup=(--mixup discrete:0.5:0.2)
train small-1 --teacher "$(model first-teacher)" --start imagenet --steps 16000 "${mixup[@]}" --gamma 0 \
  --validation "$data/video-val.json"

python "$tools/fold_video_val.py" "$data" "$work"
more=(
  --stills "$data/stills-extra.json" --stills "$data/stomach.json" --stills "$work/video-fit.json"
  --validation "$work/video-held-out.json"
)
train large-1 --recipe large --steps 4800 "${more[@]}" "${terms[@]}" \
  --terms "PolypGen and EDD2020: sources conflict; treat as CC BY-NC-SA 4.0" \
  --terms "EndoTect, HyperKvasir and the gastric polyps of Zhang et al.: CC BY 4.0"
train small-2 --teacher "$(model large-1)" --start "$(model small-1)" --steps 4500 "${mixup[@]}" --gamma 0 "${more[@]}"

python "$tools/cut_instruments.py" "$data" "$work/instruments"
more+=(--instruments "$work/instruments")
train large-2 --recipe large --start "$(model large-1)" --steps 1500 "${more[@]}"
train large-3 --recipe large --start "$(model large-2)" --steps 3000 --seed 1 "${more[@]}"
train small-3 --teacher "$(model large-2)" --start "$(model small-2)" --steps 4000 --seed 1 "${mixup[@]}" "${more[@]}"
python "$tools/ship_models.py" "$work/video-held-out.json" "$(model small-3)" "$work"/large-?/model.onnx
