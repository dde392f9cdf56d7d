# The rows of the node table that test ProGCL's claim.
title: ProGCL on nodes
datasets: [cora]
rows:
  - {method: gca}
  - {label: ProGCL-weight, method: gca, negatives: progcl_weight}
  - {label: ProGCL-mix, method: gca, negatives: progcl_mix}
