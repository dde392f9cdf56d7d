# The row of Table 1 that needs no corpus, and so checks fine-tuning alone against the paper.
title: Fine-tuning without pre-training
datasets: [bbbp, bace, clintox, sider]
published: transfer
rows:
  - {method: none, backbone: G}
