# A template: krew/manifest fills in the @NAMES@ from the archives of a release.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: intellect
spec:
  version: "@VERSION@"
  homepage: "@REPOSITORY@"
  shortDescription: Name the root cause of a fault and mend it
  description: |
    Finds why something in a cluster is broken: one incident for each root
    cause, with the line that proves it and the workloads it affects. It then
    offers the smallest change that cures it, and applies that change only
    after you approve its diff at a terminal. Diagnosing and fixing need no
    model, key or server; a model is optional, for open questions.
  caveats: |
    To check your set-up:    kubectl intellect doctor
    For tab completion:      kubectl intellect completion install
  platforms:
    - selector:
        matchLabels: {os: linux, arch: amd64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_linux_amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect
    - selector:
        matchLabels: {os: linux, arch: arm64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_linux_arm64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect
    - selector:
        matchLabels: {os: darwin, arch: amd64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_darwin_amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect
    - selector:
        matchLabels: {os: darwin, arch: arm64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_darwin_arm64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect
    - selector:
        matchLabels: {os: windows, arch: amd64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_windows_amd64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect.exe
    - selector:
        matchLabels: {os: windows, arch: arm64}
      uri: "@REPOSITORY@/releases/download/@VERSION@/kubectl-intellect_windows_arm64.tar.gz"
      sha256: "@SHA256@"
      bin: kubectl-intellect.exe
