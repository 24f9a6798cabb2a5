# The claim that `runtime.volume: {claim: weft, mount: /data}` names. Steps run on several nodes, so
# its storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weft
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
