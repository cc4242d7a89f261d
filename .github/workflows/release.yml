name: Release
on:
  push:
    tags: ["v*.*.*"]
permissions:
  contents: read
jobs:
  image:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write # the image
    env:
      # The host of the container registry, set in the repository's variables.
      REGISTRY: ${{ vars.CONTAINER_REGISTRY }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Build, try and push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="${REGISTRY:?Set the CONTAINER_REGISTRY variable}/${GITHUB_REPOSITORY,,}"
          docker build --tag "$image:$GITHUB_REF_NAME" --tag "$image:${GITHUB_REF_NAME%%.*}" .
          docker run --rm "$image:$GITHUB_REF_NAME" run -- true
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push --all-tags "$image"
