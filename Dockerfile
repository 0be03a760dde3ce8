FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/lacuna ./cmd/lacuna && mkdir /out/empty

FROM scratch
COPY --from=build /out/lacuna /lacuna
COPY --from=build --chown=65532:65532 /out/empty /data
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
ENV LACUNA_DATA=/data
# The server refuses these addresses until it has a user: give the first run LACUNA_ADMIN_PASSWORD.
ENV LACUNA_LISTEN=:5433 LACUNA_HTTP=:8433
VOLUME /data
EXPOSE 5433 8433
ENTRYPOINT ["/lacuna"]
CMD ["serve"]
