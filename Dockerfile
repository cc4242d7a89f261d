FROM debian:trixie-slim AS base
# openbox's image library wants libspectre, to read PostScript icons, and that wants all of
# Ghostscript. An empty package takes its place, so apt stays whole for images made from this one.
RUN mkdir -p /tmp/empty/DEBIAN \
 && printf '%s\n' 'Package: testcam-no-postscript' 'Version: 1' 'Architecture: all' \
      'Maintainer: testcam' 'Provides: libspectre1 (= 1)' 'Description: Stands in for libspectre1' \
      > /tmp/empty/DEBIAN/control \
 && dpkg-deb --build /tmp/empty /tmp/empty.deb && dpkg --install /tmp/empty.deb \
 && apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends \
      adb ca-certificates dbus-daemon dbus-session-bus-common fontconfig fonts-dejavu-core \
      fonts-wqy-microhei libnss-wrapper libxcb-shape0 openbox python3 tini xauth xvfb >/dev/null \
 && apt-get clean \
 && rm -rf /tmp/empty* /var/lib/apt/lists/* /var/cache/debconf/*-old /var/lib/dpkg/*-old \
 && install -d -m 1777 /tmp/.X11-unix

FROM base AS build
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends binutils python3-venv >/dev/null
COPY requirements/runtime.txt /tmp/
RUN python3 -m venv /tmp/pip && python3 -m venv --without-pip /opt/testcam \
 && /tmp/pip/bin/pip --python /opt/testcam/bin/python install --quiet --no-cache-dir \
      --require-hashes -r /tmp/runtime.txt
# The wheels hold test suites, debug symbols, an OCR model for page orientation and an AVIF codec,
# none of which testcam uses, and libraries that are padded with up to 6 MB of zeros.
COPY tools/remove_elf_padding.py /tmp/
RUN cd /opt/testcam/lib/python3*/site-packages \
 && find numpy -type d -name tests -prune -exec rm -r {} + \
 && rm -r numpy/f2py numpy/_core/include numpy/_core/_simd.*.so \
      /opt/testcam/share/tessdata/osd.traineddata PIL/_avif.*.so pillow.libs/libavif-* \
 && find . \( -name '*.pyi' -o -name '*.a' -o -name '*.pxd' -o -name '*.pyx' \) -delete \
 && find charset_normalizer cryptography lz4 msgspec nacl PIL tesserocr yaml -name '*.so' \
      -exec strip {} + \
 && strip tesserocr.libs/libtesseract-* tesserocr.libs/libleptonica-* \
      numpy/_core/_multiarray_umath.*.so \
 && find ./*.libs -type f -exec python3 /tmp/remove_elf_padding.py {} + \
 && /opt/testcam/bin/python -c 'import av, github, lz4.block, numpy, PIL.ImageFont, tesserocr, yaml'
COPY src/testcam /tmp/testcam
RUN mv /tmp/testcam /opt/testcam/lib/python3*/site-packages/ \
 && /opt/testcam/bin/python -m compileall -q /opt/testcam/lib/python3*/site-packages/testcam

FROM base
COPY --from=build /opt/testcam /opt/testcam
COPY entrypoint.py /opt/testcam/
RUN printf '#!/bin/sh\nexec /opt/testcam/bin/python -I -m testcam "$@"\n' > /usr/local/bin/testcam \
 && chmod 755 /usr/local/bin/testcam
ENV LANG=C.UTF-8
ENTRYPOINT ["tini", "--", "/opt/testcam/bin/python", "-I", "/opt/testcam/entrypoint.py"]
CMD ["--help"]
