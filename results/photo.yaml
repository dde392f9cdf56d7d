# ProGCL's claim on one of its own graphs, at a fifth of its epochs.
title: ProGCL on Amazon-Photo
datasets: [photo]
keys: {budget: small}
rows:
  - {method: gca}
  - {label: ProGCL-weight, method: gca, negatives: progcl_weight}
  - {label: ProGCL-mix, method: gca, negatives: progcl_mix}
