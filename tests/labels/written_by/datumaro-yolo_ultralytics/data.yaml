val: val.txt
train: train.txt
names:
  0: polyp
  1: instrument
