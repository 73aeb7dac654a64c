// SPDX-License-Identifier: MIT
#include "target/binary.h"

#include <gelf.h>
#include <string.h>

/* Far above the symbol tables of Node or Chromium. */
#define MAX_SECTION_SIZE (256 << 20)
#define MAX_SECTIONS     4096

#define NT_STAPSDT 3

/*
 * libelf keeps all that it has read until elf_end(), so each query opens its own handle. The file
 * is read, not mapped: its owner could truncate it under a mapping.
 */
static Elf *open_elf(int fd)
{
    size_t sections;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf && gelf_getclass(elf) == ELFCLASS64 && elf_getshdrnum(elf, &sections) == 0 &&
        sections <= MAX_SECTIONS)
        return elf;
    elf_end(elf);
    return NULL;
}

static Elf_Data *section_data(Elf_Scn *section)
{
    GElf_Shdr header;

    if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_SIZE)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* The string at this offset, if it ends within the table. */
static const char *string_at(const Elf_Data *strings, size_t offset)
{
    const char *table = strings->d_buf;

    return offset < strings->d_size && !table[strings->d_size - 1] ? table + offset : "";
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t index;

    if (!elf || elf_getshdrstrndx(elf, &index))
        return NULL;
    const Elf_Data *names = section_data(elf_getscn(elf, index));
    for (Elf_Scn *section = NULL; names && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && !strcmp(string_at(names, header->sh_name), name))
            return section;
    return NULL;
}

static struct function locate(Elf *elf, const GElf_Sym *symbol)
{
    GElf_Shdr code;

    if (symbol->st_shndx == SHN_UNDEF)
        return (struct function){.imported = true};
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &code) ||
        !(code.sh_flags & SHF_EXECINSTR) || symbol->st_value - code.sh_addr >= code.sh_size)
        return (struct function){0};
    return (struct function){code.sh_offset + (symbol->st_value - code.sh_addr), symbol->st_size,
                             false};
}

void binary_find_functions(int fd, enum symbol_table table, const char *const *names,
                           struct function *functions, size_t count)
{
    Elf *elf = open_elf(fd);
    GElf_Shdr header;
    Elf_Data *symbols =
        section_data(find_section(elf, table == SYMBOLS_ALL ? ".symtab" : ".dynsym", &header));
    const Elf_Data *strings = symbols ? section_data(elf_getscn(elf, header.sh_link)) : NULL;
    GElf_Sym symbol;

    for (int index = 0; strings && gelf_getsym(symbols, index, &symbol); index++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        const char *name = string_at(strings, symbol.st_name);
        for (size_t i = 0; i < count; i++)
            if (names[i] && *name == *names[i] && !strcmp(name, names[i]))
                functions[i] = locate(elf, &symbol);
    }
    elf_end(elf);
}

bool binary_has_section(int fd, const char *name)
{
    Elf *elf = open_elf(fd);
    GElf_Shdr header;
    bool found = find_section(elf, name, &header);

    elf_end(elf);
    return found;
}

/* A note holds three addresses, then the provider, the name and the arguments as strings. */
static bool note_is_probe(const char *note, size_t size, const char *provider, const char *name)
{
    size_t provider_at = 3 * sizeof(uint64_t);
    size_t name_at = provider_at + strlen(provider) + 1;

    return size > name_at + strlen(name) &&
           !memcmp(note + provider_at, provider, strlen(provider) + 1) &&
           !memcmp(note + name_at, name, strlen(name) + 1);
}

bool binary_has_usdt(int fd, const char *provider, const char *name)
{
    Elf *elf = open_elf(fd);
    GElf_Shdr header;
    Elf_Data *notes = section_data(find_section(elf, ".note.stapsdt", &header));
    GElf_Nhdr note;
    size_t next = 0;
    size_t owner;
    size_t body;
    bool found = false;

    while (notes && !found && (next = gelf_getnote(notes, next, &note, &owner, &body)))
        found = note.n_type == NT_STAPSDT &&
                note_is_probe((const char *)notes->d_buf + body, note.n_descsz, provider, name);
    elf_end(elf);
    return found;
}
