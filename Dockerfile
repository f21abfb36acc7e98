ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=alpine:3

FROM ${GO_IMAGE} AS build
ENV CGO_ENABLED=0
COPY . /src
RUN ["go", "build", "-C", "/src", "-trimpath", "-ldflags=-s -w", "-o", "/hitring", "./cmd/hitring"]

FROM ${BASE_IMAGE}
COPY --from=build /hitring /usr/local/bin/hitring
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/hitring"]
