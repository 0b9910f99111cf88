# Runs podproof inside the cluster, as the account of rbac.yaml. Set the image and the class.
apiVersion: batch/v1
kind: Job
metadata:
  name: podproof
  namespace: podproof
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: podproof
      restartPolicy: Never
      # When the Job is deleted, the run removes its volumes before it ends.
      terminationGracePeriodSeconds: 900
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podproof
          # Any image that holds the static binary at this path will do.
          image: registry.example/podproof:latest
          command: [/podproof, run, --in-cluster, --namespace=podproof, --out=/results]
          args: [--storage-class=CLASS]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          emptyDir: {}
