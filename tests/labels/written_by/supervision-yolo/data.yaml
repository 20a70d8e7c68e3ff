nc: 2
names: [polyp, instrument]
