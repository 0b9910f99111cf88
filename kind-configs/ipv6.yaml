# podproof adds the settings of single-node.yaml, as it does to a file of your own.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  ipFamily: ipv6
  # Docker Desktop and Podman forward no port from ::1.
  apiServerAddress: 127.0.0.1
