# Puts Muster in place of the stock control plane. From the top of the source tree:
#
#   make charm cni-plugins
#   juju deploy kubernetes-core --channel 1.35/stable --overlay overlays/kubernetes-core.yaml
applications:
  kubernetes-control-plane:
    # Juju resolves the charm against this file, but resources against the working directory.
    charm: ../dist/kubernetes-control-plane_amd64.charm
    channel: null
    revision: null
    resources:
      cni-plugins: ./dist/cni-plugins.tar.gz
      # An empty archive means the snaps. Name a server tarball to run that instead.
      kubernetes: ./dist/empty.tar.gz
