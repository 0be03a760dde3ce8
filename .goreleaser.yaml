# .ci/release runs this, and gives it the version.
version: 2
project_name: lacuna
dist: .build/release

snapshot:
  version_template: "{{ .Env.LACUNA_VERSION }}"

builds:
  - main: ./cmd/lacuna
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, docs]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    section: database
    maintainer: '{{ envOrDefault "LACUNA_MAINTAINER" "The Lacuna project" }}'
    description: |
      SQL server for sensor readings that knows which are missing
      Lacuna speaks PostgreSQL's wire protocol, and marks each row of an answer
      as certain or as a candidate that depends on lost readings.
    dependencies: [adduser]
    suggests: [postgresql-client]
    contents:
      - { src: .ci/debian/lacuna.service, dst: /usr/lib/systemd/system/lacuna.service, file_info: { mode: 0644 } }
      - { src: .ci/debian/default, dst: /etc/default/lacuna, type: config, file_info: { mode: 0600 } }
      - { src: LICENSE, dst: /usr/share/doc/lacuna/copyright }
      - { src: "*.md", dst: /usr/share/doc/lacuna/ }
      - { src: docs, dst: /usr/share/doc/lacuna/docs, type: tree }
    scripts:
      postinstall: .ci/debian/postinst
      preremove: .ci/debian/prerm
      postremove: .ci/debian/postrm

checksum:
  name_template: SHA256SUMS

release:
  disable: true
