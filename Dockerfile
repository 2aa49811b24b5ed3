FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends clang libclang-dev llvm nodejs npm
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked --workspace --bin wasmill

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 wasmill \
 && install -d -o wasmill /data
COPY --from=build /source/target/release/wasmill /usr/local/bin/
USER wasmill
# The server refuses this address until it has logins, or WASMILL_OPEN=true.
ENV KSQL_LISTENERS=http://0.0.0.0:8088 KSQL_KSQL_STREAMS_STATE_DIR=/data
VOLUME /data
EXPOSE 8088
ENTRYPOINT ["wasmill"]
CMD ["serve"]
