#!/bin/sh
# Builds the Dockerfile with no Docker engine and no registry, and runs the demo in the image as its
# user. Debian forky with its own Python 3.14 stands in for the base image.
# Needs root, buildah, debootstrap and about 10 GB of temporary space, which it frees.
set -eu
cd "$(dirname "$0")/.."
for program in buildah debootstrap; do
    command -v $program > /dev/null || { echo "Install $program first." >&2; exit 1; }
done
scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf --one-file-system "$scratch"' EXIT
trap 'exit 1' INT TERM
export BUILDAH_ISOLATION=chroot

buildah() {
    command buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs "$@"
}

echo "Making the stand-in base image"
# An older debootstrap knows the script `sid`, which all suites share, but not the name forky.
debootstrap --variant=minbase --include=python3-pip,python-is-python3,ca-certificates,tzdata \
    forky "$scratch/base" "" sid > "$scratch/debootstrap.log" || { tail "$scratch/debootstrap.log"; exit 1; }
# As in the real base image, pip may install into the system's Python.
rm "$scratch"/base/usr/lib/python3*/EXTERNALLY-MANAGED
# The build trusts the certificate authorities that this machine does, such as a company's own.
authorities=/etc/ssl/certs/ca-certificates.crt
cp $authorities "$scratch/base$authorities"
base=$(buildah from scratch)
buildah add --quiet "$base" "$scratch/base" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env LANG=C.UTF-8 \
    --env SSL_CERT_FILE=$authorities --env PIP_CERT=$authorities "$base"
buildah commit --quiet --rm "$base" stand-in

echo "Building the Dockerfile"
buildah build --pull-never --from localhost/stand-in --tag metalcast .

echo "Running the demo in it"
buildah run "$(buildah from --pull-never localhost/metalcast)" -- sh -euc '
    test "$(id -un)" = metalcast
    metalcast demo
    metalcast status --demo
    airflow celery --help > /dev/null
    test -r /opt/metalcast/docker/initialise.sh -a -r /opt/metalcast/docker/clean_database.sh
'
echo "The image builds, and its demo runs as the user metalcast."
