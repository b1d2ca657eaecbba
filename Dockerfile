# docker build --target operator --tag rljob-operator:0.1.0 .
# docker build --target trainer --tag rljob-trainer:0.1.0 --build-arg MORE_EXTRAS=atari,mujoco .

FROM python:3.11-slim AS base
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
# Any user may read the home folder, since OpenShift chooses the user id.
RUN useradd --uid 65532 --user-group --create-home rljob && chmod 755 /home/rljob


# Lists of dependencies. Their layers are rebuilt when a list changes, not when pyproject.toml does.
FROM base AS requirements
# What the tutorials, a bucket, a search and a server need.
ARG EXTRAS="dm,offline,onnx,s3,serve,tune"
ARG MORE_EXTRAS=""
COPY pyproject.toml /
RUN python -c 'import os, tomllib; \
declared = tomllib.load(open("/pyproject.toml", "rb")); \
named = " ".join(os.environ.get(name, "") for name in ("EXTRAS", "MORE_EXTRAS")); \
project, chosen = declared["project"], named.replace(",", " ").split(); \
extras = [project["optional-dependencies"][name] for name in chosen]; \
print(*declared["dependency-groups"]["operator"], sep="\n", file=open("/operator.txt", "w")); \
print(*sum(extras, project["dependencies"]), sep="\n", file=open("/trainer.txt", "w"))'


FROM base AS wheel
COPY . /src
RUN pip wheel --no-deps --wheel-dir /wheel /src


FROM base AS operator
COPY --from=requirements /operator.txt /opt/rljob/
RUN pip install --requirement /opt/rljob/operator.txt
COPY --from=wheel /wheel /opt/rljob/
RUN pip install --no-deps /opt/rljob/*.whl
USER 65532:65532
ENTRYPOINT ["python", "-m", "rljob_operator"]


FROM base AS trainer
# Compiles the training steps. Without it they run eagerly.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
# Arguments to pip, so another build of PyTorch can be named together with its index.
ARG TORCH="torch==2.13.0"
RUN pip install $TORCH
COPY --from=requirements /trainer.txt /opt/rljob/
# A pod cannot write bytecode. Unlike pip, this makes it on every core, and not for packages' tests.
RUN pip install --no-compile --requirement /opt/rljob/trainer.txt && python -c 'import compileall, re, sysconfig; \
compileall.compile_dir(sysconfig.get_path("purelib"), rx=re.compile("/tests?/"), quiet=2, workers=0)'
# Where GKE mounts the driver. The capabilities are for nodes with NVIDIA's container toolkit.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib PATH=$PATH:/usr/local/nvidia/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
# Pods move HOME to a writable volume. This keeps a derived image's `pip install --user` in reach.
ENV PYTHONUSERBASE=/home/rljob/.local
COPY --from=wheel /wheel /opt/rljob/
RUN pip install --no-deps /opt/rljob/*.whl
USER 65532:65532
