# The operator's image, for those who build with a container engine.
# "make image" builds one of the same layout without.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /refit \
    -ldflags "-s -w ${VERSION:+-X github.com/refit-operator/refit/internal/version.Version=$VERSION}" ./cmd/refit

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /refit /usr/local/bin/refit
LABEL org.opencontainers.image.source=https://github.com/refit-operator/refit \
      org.opencontainers.image.licenses=Apache-2.0
# The home of helm-operator's image, so that this one can take its place as a base.
ENV HOME=/opt/helm PATH=/usr/local/bin
# The last is where OpenShift's trusted CAs are mounted.
ENV SSL_CERT_DIR=/etc/ssl/certs:/etc/pki/tls/certs:/etc/pki/ca-trust/extracted/pem
WORKDIR /opt/helm
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/refit", "run"]
