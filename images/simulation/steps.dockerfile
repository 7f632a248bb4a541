# The questions' references were computed with these versions.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libopenblas0-serial 'quantum-espresso=6.7-*' 'quantum-espresso-data=6.7-*' \
      'lammps=20220106.*' 'lammps-data=20220106.*' \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

COPY startup /opt/startup
RUN python3 -m compileall -q /opt/startup
ENV PATH=/opt/startup/bin:$PATH PYTHONPATH=/opt/startup

# A host that stands in for the image gets these too. Open MPI would otherwise spend 0.35 s of each
# launch starting a daemon and looking for a network. An embedded sandbox has no /sys for hwloc,
# and with one id its agent looks like root.
ENV ESPRESSO_PSEUDO=/usr/share/espresso/pseudo LAMMPS_POTENTIALS=/usr/share/lammps/potentials \
    OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 \
    OMPI_MCA_btl=self,vader HWLOC_COMPONENTS=-gl,-opencl HWLOC_HIDE_ERRORS=2 \
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
