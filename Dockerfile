FROM python:3.11-slim-bookworm

# What the workers need to build your compiler. The default builds examples/quantc.
ARG TOOLCHAIN="cmake ninja-build ccache clang-22 lld-22 libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools"
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git git-lfs \
        build-essential zlib1g-dev libzstd-dev $TOOLCHAIN \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src && rm -rf /src

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home passblame \
    && install -d -o passblame -g passblame /var/lib/passblame /var/lib/passblame-artifacts
USER 10001
WORKDIR /home/passblame
ENV PASSBLAME_HOME=/var/lib/passblame PASSBLAME_ARTIFACTS_URL=/var/lib/passblame-artifacts

EXPOSE 8000
CMD ["passblame", "serve", "--host", "0.0.0.0", "--port", "8000"]
