# One `weft run` on several machines. Kubeflow's Training Operator 1 sets each pod's TF_CONFIG.
#
# It expects the claim of storage.yaml, with the spec at /data/tickets.yaml. If the spec has
# `runtime.secrets`, list them under `env` here too. Replace IMAGE, then:
# kubectl apply -f kubeflow/workers.yaml
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tickets
spec:
  runPolicy:
    # The restarts of all workers together. Each preemption restarts every one of them.
    backoffLimit: 10
    # The job ends with the chief, and this then stops the workers.
    cleanPodPolicy: Running
  tfReplicaSpecs:
    Chief:
      replicas: 1
      # Only a code of 128 or more restarts it. Bad input (2) and a refusal (3) fail the job.
      restartPolicy: ExitCode
      template:
        metadata: &metadata
          annotations: {sidecar.istio.io/inject: "false"}
        spec:
          # Time to save a checkpoint after SIGTERM.
          terminationGracePeriodSeconds: 120
          containers:
            - name: tensorflow  # the operator requires this name
              image: IMAGE
              # Weft exits with 1 after SIGTERM and when it loses a worker, so 1 becomes 143.
              command:
                - sh
                - -c
                - |
                  weft "$@" &
                  trap 'kill $!; wait $!; exit 143' TERM
                  wait $!
                  code=$?
                  [ $code != 1 ] || code=143
                  exit $code
                - weft
              args: &args
                - run
                - /data/tickets.yaml
                # SQLite needs a local disk; checkpoints must outlive the pod.
                - --workdir=/tmp/work
                - --set=runtime.pipeline_root=/data/steps
                - --set=runtime.device=gpu
              resources: &resources
                requests: {cpu: "2", memory: 8Gi}
                limits: {nvidia.com/gpu: 1}
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
          volumes: &volumes
            - name: data
              persistentVolumeClaim: {claimName: weft}
    Worker:
      replicas: 1
      # Also after it has finished, since a chief that is preempted later needs it again.
      restartPolicy: Always
      template:
        metadata: *metadata
        spec:
          terminationGracePeriodSeconds: 120
          containers:
            - name: tensorflow
              image: IMAGE
              args: *args
              resources: *resources
              volumeMounts: *mounts
          volumes: *volumes
