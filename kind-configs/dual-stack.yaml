# podproof adds the settings of single-node.yaml, as it does to a file of your own.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  ipFamily: dual
