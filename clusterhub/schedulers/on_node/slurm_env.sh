# Runs its arguments where Slurm's commands are found. Sites often add them only to a login shell's PATH.
load_profile() {
    . "$SYSROOT/etc/profile"
    . ~/.bash_profile || . ~/.profile
}
command -v scontrol >/dev/null || load_profile </dev/null >/dev/null 2>&1
PATH=$PATH:$SYSROOT/opt/slurm/bin:$SYSROOT/usr/local/bin:$SYSROOT/cm/shared/apps/slurm/current/bin
exec "$@"
