# `weft serve` over the bucket that `weft run` pushes to. Unlike TensorFlow Serving, it reads S3.
#
# The address and the Secret are those of Kubeflow's own store, which older releases have at
# minio-service.kubeflow:9000. Replace them, IMAGE, and banking77 with your model's name, then:
# kubectl apply -f kubeflow/serving-weft.yaml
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
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      # 10 seconds before SIGTERM, and 20 for the accepted requests after it.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: IMAGE
          args:
            - serve
            - s3://mlpipeline/serving/banking77
            - --host=0.0.0.0
            - --grpc-port=8500
            - --rest-port=8501
          env:
            - {name: AWS_ENDPOINT_URL, value: "http://seaweedfs.kubeflow:9000"}
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: {name: mlpipeline-minio-artifact, key: accesskey}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: {name: mlpipeline-minio-artifact, key: secretkey}
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # It fails until the first version is downloaded, loaded and warm.
          startupProbe:
            httpGet: {path: /readyz, port: rest}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: rest}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: rest}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Keeps answering until the Service has stopped sending requests to this pod.
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            # Two versions are in memory, and on the disk, while one replaces the other.
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: downloads, mountPath: /tmp}
      volumes:
        - {name: downloads, emptyDir: {}}
---
# Inside the cluster only: the server has no login.
apiVersion: v1
kind: Service
metadata:
  name: banking77
spec:
  selector: {app.kubernetes.io/name: banking77}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
