#!/bin/sh
# Takes a folder, and then the flags of `gengdi app`. The first start installs gengdi.
here=$(dirname "$0")
python="$here/environment/bin/python"
# Other GIS programs point these at their own files, which are of other versions.
unset PROJ_LIB PROJ_DATA GDAL_DATA GDAL_DRIVER_PATH

if ! { [ -e "$here/environment/complete" ] && "$python" -I -c pass 2>/dev/null; }; then
    sh "$here/install@EXT@" || exit 1
fi
case "${1:--}" in
    -*) mkdir -p "$HOME/gengdi-projects" && set -- "$HOME/gengdi-projects" "$@" ;;
esac
exec "$python" -I -m gengdi app "$@"
