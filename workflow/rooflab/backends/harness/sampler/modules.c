/* The ELF files that the program has mapped. Each is read when a stack first passes through it. */
#include "sampler.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct module *modules;

struct module *module_named(const char *name) {
    for (struct module *each = modules; each; each = each->next)
        if (!strcmp(each->name, name)) return each;
    struct module *module = allocate(0, sizeof *module + strlen(name) + 1);
    module->next = modules;
    module->number = modules ? modules->number + 1 : 0;
    strcpy(module->name, name);
    return modules = module;
}

static const void *part(const struct module *module, uint64_t offset, uint64_t size) {
    return module->image && offset <= module->size && size <= module->size - offset ? module->image + offset : 0;
}

static const Elf64_Phdr *segment(const struct module *module, int index) {
    const Elf64_Ehdr *header = (const void *)module->image;
    if (!header || index >= header->e_phnum) return 0;
    return part(module, header->e_phoff + index * sizeof(Elf64_Phdr), sizeof(Elf64_Phdr));
}

uint64_t address_at_offset(const struct module *module, uint64_t offset) {
    const Elf64_Phdr *each;
    for (int index = 0; (each = segment(module, index)); index++)
        if (each->p_type == PT_LOAD && offset - each->p_offset < each->p_filesz) return offset - each->p_offset + each->p_vaddr;
    return 0;
}

const uint8_t *bytes_at(const struct module *module, uint64_t address, size_t size) {
    const Elf64_Phdr *each;
    for (int index = 0; (each = segment(module, index)); index++)
        if (each->p_type == PT_LOAD && address - each->p_vaddr < each->p_filesz)
            return part(module, address - each->p_vaddr + each->p_offset, size);
    return 0;
}

/* Python has stated its version since 3.11. The two before it are told by a function that each added. */
static void find_python(struct module *module, const Elf64_Shdr *table, const Elf64_Shdr *strings) {
    const Elf64_Sym *symbols = part(module, table->sh_offset, table->sh_size);
    const char *names = part(module, strings->sh_offset, strings->sh_size);
    int minor = 1;
    if (!symbols || !names || !memmem(names, strings->sh_size, "_PyRuntime", sizeof "_PyRuntime")) return;
    for (const Elf64_Sym *each = symbols; each < symbols + table->sh_size / sizeof *each; each++) {
        if (each->st_shndx == SHN_UNDEF || each->st_name >= strings->sh_size) continue;
        const char *name = names + each->st_name;
        const uint8_t *version = strcmp(name, "Py_Version") ? 0 : bytes_at(module, each->st_value, 4);
        int at_least = version ? version[2] : !strcmp(name, "Py_NewRef") ? 10 : !strcmp(name, "PyCMethod_New") ? 9 : 0;
        if (minor < at_least) minor = at_least;
        if (!strcmp(name, "_PyRuntime")) module->python_runtime = each->st_value;
        if (!strcmp(name, "PyCode_Type")) module->python_code_type = each->st_value;
        if (!strcmp(name, "_PyEval_EvalFrameDefault"))
            module->python_loop = each->st_value, module->python_loop_end = each->st_value + each->st_size;
    }
    if (module->python_runtime && module->python_code_type && module->python_loop) module->python_minor = minor;
}

static void map_image(struct module *module) {
    if (!strcmp(module->name, "[vdso]")) { /* Ours is the same, and ends with its section headers. */
        const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
        module->image = (const void *)header;
        module->size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
        return;
    }
    struct stat status;
    if (stat(module->name, &status) || !S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf64_Ehdr)) return;
    int file = open(module->name, O_RDONLY | O_CLOEXEC);
    const uint8_t *image = mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image != MAP_FAILED && !memcmp(image, ELFMAG, SELFMAG) && image[EI_CLASS] == ELFCLASS64)
        module->image = image, module->size = status.st_size;
}

static void read_sections(struct module *module) {
    const Elf64_Ehdr *header = (const void *)module->image;
    const Elf64_Shdr *sections = header ? part(module, header->e_shoff, header->e_shnum * sizeof *sections) : 0;
    if (!sections || header->e_shstrndx >= header->e_shnum) return;
    for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; each++) {
        const char *name = part(module, sections[header->e_shstrndx].sh_offset + each->sh_name, sizeof ".eh_frame");
        const uint8_t *content = part(module, each->sh_offset, each->sh_size);
        if (name && content && !memcmp(name, ".eh_frame", sizeof ".eh_frame")) {
            module->frames_shift = each->sh_addr - (uint64_t)content;
            index_frames(module, content, each->sh_size);
        }
        if (each->sh_type == SHT_DYNSYM && each->sh_link < header->e_shnum) find_python(module, each, &sections[each->sh_link]);
    }
}

void read_module(struct module *module) {
    if (module->is_read) return;
    int64_t before = cpu_time();
    module->is_read = 1;
    map_image(module);
    read_sections(module);
    fixed_cost += cpu_time() - before;
}
