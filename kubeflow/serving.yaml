# The stock TensorFlow Serving image over the folder that `weft run` pushes to.
#
# It expects the claim of storage.yaml, and `push: {to: /data/serving/banking77}`. For a gs:// folder,
# name its models.config and remove the volume. This server reads no S3: see serving-weft.yaml.
# Replace banking77 with your model's name, then: kubectl apply -f kubeflow/serving.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: banking77
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: banking77}
  template:
    metadata:
      labels: {app.kubernetes.io/name: banking77}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: tensorflow/serving:2.20.0
          command: [tensorflow_model_server]
          args:
            # In a bucket, this file pins the newest whole version, and each push rewrites it.
            # With --model_base_path, a pod that starts during a push would take half a version.
            - --model_config_file=/data/serving/banking77/models.config
            - --model_config_file_poll_wait_seconds=10
            - --port=8500
            - --rest_api_port=8501
            - --enable_batching=true
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The status URL answers 200 for a version that failed too; the metadata URL does not.
          startupProbe:
            httpGet: {path: /v1/models/banking77/metadata, port: rest}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /v1/models/banking77/metadata, port: rest}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: grpc}
          lifecycle:
            # Keeps answering until the Service has stopped sending requests to this pod.
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            # Two versions are in memory while one replaces the other.
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: weft, readOnly: true}
---
# Inside the cluster only: the server has no login, and its gRPC port takes orders to load models.
apiVersion: v1
kind: Service
metadata:
  name: banking77
spec:
  selector: {app.kubernetes.io/name: banking77}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
