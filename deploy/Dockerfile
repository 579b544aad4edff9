# From the root of the checkout: docker build -f deploy/Dockerfile -t mr:0.2.0 .
FROM rust:1.95-slim-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package mr-engine --bin mr

# Streaming jobs need `sh`, and users' programs a C library. Add your scripts' interpreters here.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home mr
COPY --from=build /src/target/release/mr /usr/local/bin/mr
USER 10001:10001
WORKDIR /home/mr
# tini reaps what scripts leave behind, and passes SIGTERM to mr alone, so that a worker drains.
ENTRYPOINT ["tini", "--", "mr"]
CMD ["--help"]
