name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build the package, and take the binary from it
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          package=$(packaging/debian/build release)
          dpkg-deb --extract "$package" target/unpacked
          install -D target/unpacked/usr/bin/etcd-launcher "dist/etcd-launcher-linux-$ARCH"
          cp target/unpacked/usr/share/doc/etcd-launcher/copyright "dist/etcd-launcher-linux-$ARCH.copyright"
          cp "$package" dist/
      - name: Check that the tag is the version
        run: test "$("dist/etcd-launcher-linux-$ARCH" --version)" = "etcd-launcher ${GITHUB_REF_NAME#v}"
      - name: Build the image, and see it serve
        run: |
          docker build --file Containerfile --tag "etcd-launcher:$ARCH" .
          docker run --detach --name smoke --network none "etcd-launcher:$ARCH"
          docker exec smoke etcd-launcher probe readyz --wait 60s
          docker save --output "image-$ARCH.tar" "etcd-launcher:$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: |
            dist/
            image-*.tar

  # Nothing is published unless both architectures were built.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Push one image for both architectures
        run: |
          image=ghcr.io/${GH_REPO,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "image-$arch.tar"
            docker tag "etcd-launcher:$arch" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the files with their checksums
        working-directory: dist
        run: |
          sha256sum etcd-launcher* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
