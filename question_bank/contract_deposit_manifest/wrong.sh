# Wrong: follows links, and so deposits a POTCAR under another name.
- find project -type f ! -empty ! -name WAVECAR ! -name CHGCAR \
+ find -L project -type f ! -empty ! -name WAVECAR ! -name CHGCAR \
