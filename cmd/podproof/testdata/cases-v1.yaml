# A file of schema version 1. It must open as it is for ever. The last case's expectation is wrong on purpose.
schemaVersion: 1
id: fsgroup/mine/by-the-rules
summary: A second pod with another group walks a volume of a driver with policy File.
volume:
  kind: csi-static
  driver: {fsGroupPolicy: File}
  accessModes: [RWX]
steps:
  - write:
      - {kind: dir, path: ., gid: 50, mode: 0755}
      - {kind: file, path: data, uid: 7, gid: 50, mode: 0400}
  - pod: {fsGroup: 4242}
  - pod: {fsGroup: 4343, fsGroupChangePolicy: OnRootMismatch}
---
schemaVersion: 1
id: fsgroup/mine/written-out
volume: {kind: secret, defaultMode: 0500}
steps:
  - pod: {fsGroup: 77}
expect:
  file ..timestamp/key: 0:77 0540
---
schemaVersion: 1
id: dns/mine/by-the-rules
pod:
  dnsConfig: {options: ["ndots:3"]}
client: glibc
name: nginx.OTHER.svc
---
schemaVersion: 1
id: dns/mine/written-out
client: musl
name: headless.NS
expect:
  answer: the pod behind nginx
  exit code: 0
---
schemaVersion: 1
id: fsgroup/mine/wrong
volume: {kind: empty-dir}
steps:
  - pod: {fsGroup: 77}
expect:
  root: 0:77 2770
