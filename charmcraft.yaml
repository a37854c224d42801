# For `charmcraft pack` and build services. `make charm` needs neither.
# The name, endpoints, options and actions are in the YAML files beside this one.
type: charm

platforms:
  ubuntu@20.04:amd64:
  ubuntu@20.04:arm64:
  ubuntu@20.04:s390x:
  ubuntu@22.04:amd64:
  ubuntu@22.04:arm64:
  ubuntu@22.04:s390x:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
  ubuntu@24.04:s390x:

parts:
  muster:
    plugin: nil
    source: .
    build-packages: [git]
    build-snaps: [go/1.26/stable]
    override-build: |
      go run ./charm/pack -arch "$CRAFT_ARCH_BUILD_FOR" -dist "$CRAFT_PART_BUILD/dist" -unpacked "$CRAFT_PART_INSTALL"
