# From the top of a checkout: docker build -f docker/Dockerfile -t klamm .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN scripts/release "linux/$TARGETARCH" && mkdir /out && tar -C /out --strip-components=1 -xzf dist/*.tar.gz

FROM alpine:3.22
# Bash is for the kafka-*.sh scripts. The user id is that of the Apache and
# Confluent images, so their volumes need no chown.
RUN apk add --no-cache bash \
 && adduser -D -u 1000 appuser \
 && install -d -o 1000 -g 0 -m 775 /var/lib/kafka/data
COPY --from=build /out /opt/klamm
COPY docker/server.properties /etc/klamm/server.properties
ENV PATH=/opt/klamm/bin:$PATH
ENV KAFKA_KLAMM_HTTP_LISTENER=127.0.0.1:9980
USER 1000
VOLUME /var/lib/kafka/data
EXPOSE 9092
HEALTHCHECK --interval=5s --start-period=1m CMD wget -q -O /dev/null "http://127.0.0.1:${KAFKA_KLAMM_HTTP_LISTENER##*:}/readyz"
CMD ["klamm", "server", "/etc/klamm/server.properties", "--env"]
