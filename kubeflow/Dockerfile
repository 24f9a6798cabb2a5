# The image of a pipeline's steps, of training workers, and of Beam's workers. From the root:
#
#   docker build -f kubeflow/Dockerfile -t IMAGE .
#   docker build -f kubeflow/Dockerfile -t IMAGE --build-arg EXTRAS=gpu .
#   docker build -f kubeflow/Dockerfile -t IMAGE --build-arg EXTRAS=tpu \
#     --build-arg PYTHON=3.10 --build-arg BEAM=2.74.0 .
#
# Python 3.10 gives the line of TFX whose TensorFlow runs on TPUs. BEAM is uv.lock's version.
ARG PYTHON=3.13
ARG BEAM=2.78.0

FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS beam

FROM python:${PYTHON}-slim-trixie AS build
ARG PYTHON
ARG EXTRAS=""
WORKDIR /opt/weft
COPY . .
RUN WEFT_PYTHON=$PYTHON WEFT_TESTING=no EXTRAS="kubeflow mlflow $EXTRAS" scripts/install.sh .venv \
    && rm -r .tools

FROM python:${PYTHON}-slim-trixie
COPY --from=beam /opt/apache/beam/boot /opt/apache/beam/boot
COPY --from=build /opt/weft /opt/weft
# GKE mounts NVIDIA's driver in a folder that it does not register. Elsewhere, NVIDIA's container
# toolkit mounts the parts that are named here, and TensorFlow 2.21 needs both.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Vertex AI starts TFX's own module, so the settings that `weft` would make stand here too.
ENV PATH=/opt/weft/.venv/bin:$PATH \
    HOME=/tmp \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    TF_FORCE_GPU_ALLOW_GROWTH=true \
    NVIDIA_TF32_OVERRIDE=0
WORKDIR /tmp
ENTRYPOINT ["/opt/weft/kubeflow/entry.sh"]
