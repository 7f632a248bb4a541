# Wrong: skips hidden files.
- find scratch -type f -printf '%P\t%s\n' |
+ find scratch -type f ! -name '.*' -printf '%P\t%s\n' |
