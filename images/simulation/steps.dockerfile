# The questions' references were computed with these versions.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libopenblas0-serial 'quantum-espresso=6.7-*' 'quantum-espresso-data=6.7-*' \
      'lammps=20220106.*' 'lammps-data=20220106.*' \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
