# Sourced by the lab's scripts: where its programs live, and no cloud SDK asks a metadata address.
export LAB_HOME=${LAB_HOME:-${TMPDIR:-/tmp}/cockpit-lab}
export AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true
unset PYTHONDONTWRITEBYTECODE
