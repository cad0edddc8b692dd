#!/bin/sh
# Stands in for ssh. A link notes its process id in ~/HOST/links, and fails while ~/HOST/down exists.
while [ "$1" != -- ]; do shift; done
if [ ! -d ~/"$2" ] || [ -e ~/"$2"/down ]; then echo "ssh: connect to host $2: No route to host" >&2; exit 255; fi
cd ~/"$2" && echo $$ >>links && exec env -i HOME="$PWD" SHELL=/bin/sh PATH=/usr/bin:/bin sh -c "$3"
