"""Shrinks 64-bit shared libraries in place: remove_elf_padding.py FILE...

patchelf aligns each segment that it adds to a wheel's library as the existing segments are aligned,
often to 2 MB, and fills the gaps with zeros. This removes the gaps from the file. The content and
the virtual address of every segment stay the same.
"""

import struct
import sys
from pathlib import Path

#: The largest page size of x86-64 and arm64. Offsets move by multiples of it, so that they can still
#: be mapped.
PAGE_SIZE = 0x10000
ELF64_LITTLE_ENDIAN_MAGIC = b"\x7fELF\x02\x01"
SHT_NOBITS = 8
# The positions of fields in the file header, a program header and a section header. See elf(5).
E_PHOFF, E_SHOFF, E_EHSIZE = 32, 40, 52
P_OFFSET, P_FILESZ, P_ALIGN = 8, 32, 48
SH_TYPE, SH_OFFSET, SH_SIZE = 4, 24, 32


def remove_padding(data: bytearray) -> None:
    """Delete the whole pages of the ELF file `data` that no header, segment or section uses."""

    def read_field(position: int, field_format: str = "<Q") -> int:
        return int(struct.unpack_from(field_format, data, position)[0])

    header_size, segment_entry_size, segment_count, section_entry_size, section_count = (
        struct.unpack_from("<5H", data, E_EHSIZE)
    )
    # The size of each part of the file, by the position of the field that holds its offset.
    sizes = {
        E_PHOFF: segment_entry_size * segment_count,
        E_SHOFF: section_entry_size * section_count,
    }
    for index in range(segment_count):
        entry = read_field(E_PHOFF) + index * segment_entry_size
        sizes[entry + P_OFFSET] = read_field(entry + P_FILESZ)
        struct.pack_into("<Q", data, entry + P_ALIGN, min(read_field(entry + P_ALIGN), PAGE_SIZE))
    for index in range(section_count):
        entry = read_field(E_SHOFF) + index * section_entry_size
        has_content = read_field(entry + SH_TYPE, "<I") != SHT_NOBITS
        sizes[entry + SH_OFFSET] = read_field(entry + SH_SIZE) if has_content else 0

    gaps, used_end, removed_size = [], header_size, 0
    for position in sorted(sizes, key=read_field):
        offset = read_field(position)
        gap_size = max(0, offset - used_end) // PAGE_SIZE * PAGE_SIZE
        gaps.append(slice(used_end, used_end + gap_size))
        removed_size += gap_size
        struct.pack_into("<Q", data, position, offset - removed_size)
        used_end = max(used_end, offset + sizes[position])
    for gap in reversed(gaps):
        del data[gap]


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        content = bytearray(path.read_bytes())
        if not content.startswith(ELF64_LITTLE_ENDIAN_MAGIC):
            sys.exit(f"{path} is not a 64-bit little-endian ELF file")
        remove_padding(content)
        path.write_bytes(content)
