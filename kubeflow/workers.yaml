# One `weft run` on several machines. Kubeflow's Training Operator sets each pod's TF_CONFIG.
#
# It expects the claim of storage.yaml, with the spec at /data/tickets.yaml. Replace IMAGE, then:
# kubectl apply -f kubeflow/workers.yaml
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tickets
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      # Restarts a pod that a signal killed, but not one that the gate or the spec's check ended.
      restartPolicy: ExitCode
      template:
        metadata:
          annotations: {sidecar.istio.io/inject: "false"}
        spec:
          # Time to save a checkpoint after SIGTERM.
          terminationGracePeriodSeconds: 120
          containers:
            - name: tensorflow  # the operator requires this name
              image: IMAGE
              args:
                - run
                - /data/tickets.yaml
                # SQLite needs a local disk; checkpoints must outlive the pod.
                - --workdir=/tmp/work
                - --set=runtime.pipeline_root=/data/steps
                - --set=runtime.device=gpu
              resources:
                limits: {nvidia.com/gpu: 1}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: weft}
