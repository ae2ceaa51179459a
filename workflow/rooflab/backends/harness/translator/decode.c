/* The length and the parts of an x86-64 instruction, after Intel's manual, volume 2, appendix A.
 * What an instruction computes is left to toolchain/x86.py. */
#include "translator.h"

/* What follows each opcode: m is a ModRM byte, b one byte, w two, e three, d four, z two or four,
 * v up to eight, and a an address. B and Z are m with b or z, and t is B or Z for `test` only.
 * A dot is nothing, and a question mark is no instruction of 64-bit mode. */
static const char ONE_BYTE[] =
    "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??"
    "????????????????" "................" "???m????zZbB...." "bbbbbbbbbbbbbbbb"
    "BZ?Bmmmmmmmmmmmm" "..........?....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.??BZe.??.b??" "mmmm???.mmmmmmmm" "bbbbbbbbdd?b...." "?.??..tt......mm";
static const char TWO_BYTES[] =
    "mmmm?.....?.?m.B" "mmmmmmmmmmmmmmmm" "????????mmmmmmmm" "....???.????????"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mm??mmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";

/* The operand of the `nop` by which a program talks to the translator (see observe.c). */
enum { REQUEST_MARK = 0x666f6f72 };

static int32_t int32_at(const uint8_t *at) { return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24; }

static char form_of(const struct instruction *each) {
    if (each->has_vex && each->map == 1) return TWO_BYTES[each->opcode] == 'B' ? 'B' : each->opcode == 0x77 ? '.' : 'm';
    switch (each->map) {
    case 0: return each->has_vex ? '?' : ONE_BYTE[each->opcode];
    case 1: return TWO_BYTES[each->opcode];
    case 2: case 5: case 6: case 9: return 'm';
    case 3: case 8: return 'B';
    case 10: return 'Z';
    default: return '?';
    }
}

static enum flow flow_of(const struct instruction *each, int reg, int is_repeated) {
    int opcode = each->opcode;
    if (each->has_vex || each->map > 1) return NEXT;
    if (each->map == 1) {
        if (opcode == 0x1f && each->size == 7 && int32_at(each->at + 3) == REQUEST_MARK) return REQUEST;
        return opcode >> 4 == 8 ? BRANCH : opcode == 0x05 ? SYSCALL : opcode == 0x0b ? TRAP : NEXT;
    }
    if (opcode >> 4 == 7) return BRANCH;
    switch (opcode) {
    case 0xe0 ... 0xe3: return SHORT_LOOP;
    case 0xe8: return CALL;
    case 0xe9: case 0xeb: return JUMP;
    case 0xc2: case 0xc3: return RETURN;
    case 0xc7: return reg == 7 ? TRANSACTION : NEXT;
    case 0xcc: case 0xcd: case 0xf4: return TRAP;
    case 0xa4 ... 0xa7: case 0xaa ... 0xaf: return is_repeated ? REPEAT : NEXT;
    case 0xff: return reg == 2 ? CALL_INDIRECT : reg == 4 ? JUMP_INDIRECT : NEXT;
    default: return NEXT;
    }
}

/* Whether it overwrites, without reading them, all the flags that `inc` changes. */
static int sets_flags(const struct instruction *each, int reg) {
    int opcode = each->opcode;
    if (each->map == 1) return opcode == 0x2e || opcode == 0x2f;
    if (each->map) return 0;
    if (opcode < 0x40) return opcode >> 4 != 1;
    if (opcode >= 0x80 && opcode <= 0x83) return reg >> 1 != 1;
    return opcode == 0x84 || opcode == 0x85 || opcode == 0xa8 || opcode == 0xa9 || (opcode == 0xff && reg < 2);
}

/* Returns 0 for an instruction that cannot be translated. */
int decode(const uint8_t *at, struct instruction *found) {
    *found = (struct instruction){.at = at, .modrm = -1, .extension = -1, .vvvv = -1};
    int next = 0, is_16_bits = 0, repeat = 0, reg = 0;
    for (;; next++) {
        int byte = at[next];
        if (next == 15) return 0;
        if (byte >> 4 == 4) {
            found->extension = next;
            continue;
        }
        if (byte == 0x66) is_16_bits = 1;
        else if (byte == 0x67) found->is_short_address = 1;
        else if (byte == 0xf2 || byte == 0xf3) repeat = byte;
        else if (byte == 0x64 || byte == 0x65) found->segment = byte;
        else if (byte != 0xf0 && (byte & 0xe7) != 0x26) break;
        found->extension = -1; /* A REX prefix counts only if it is the last. */
    }
    int is_64_bits = found->extension >= 0 && at[found->extension] & 8, first = at[next++];
    if (first == 0xc5) {
        found->has_vex = found->map = 1;
        found->vvvv = ~at[next++] >> 3 & 7;
    } else if (first == 0xc4 || first == 0x62 || (first == 0x8f && (at[next] & 31) >= 8)) {
        found->has_vex = 1;
        found->extension = next;
        found->map = at[next] & (first == 0x62 ? 15 : 31);
        found->vvvv = ~at[next + 1] >> 3 & 7;
        if (first == 0x62 && found->map > 6) return 0; /* APX's further registers */
        next += first == 0x62 ? 3 : 2;
    } else if (first == 0x0f) {
        found->map = at[next] == 0x38 ? 2 : at[next] == 0x3a ? 3 : 1;
        next += found->map > 1;
    } else {
        next--;
    }
    found->opcode = at[next++];

    char form = form_of(found);
    if (form == '?') return 0;
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
        int modrm = at[found->modrm = next++], mod = modrm >> 6, base = modrm & 7;
        reg = modrm >> 3 & 7;
        found->is_relative = mod == 0 && base == 5;
        if (mod != 3 && base == 4) base = at[next++] & 7;
        next += mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0;
    }
    if (form == 't') form = reg > 1 ? '.' : found->opcode & 1 ? 'z' : 'b';
    if (found->map == 1 && !found->has_vex && found->opcode == 0x78 && (is_16_bits || repeat)) form = 'w'; /* SSE4a */
    int full = is_16_bits && !is_64_bits ? 2 : 4;
    switch (form) {
    case 'b': case 'B': next += 1; break;
    case 'w': next += 2; break;
    case 'e': next += 3; break;
    case 'd': next += 4; break;
    case 'z': case 'Z': next += full; break;
    case 'v': next += is_64_bits ? 8 : full; break;
    case 'a': next += found->is_short_address ? 4 : 8; break;
    }
    found->size = next;
    found->flow = flow_of(found, reg, repeat);
    found->sets_flags = sets_flags(found, reg);
    uintptr_t end = (uintptr_t)at + next;
    if (found->is_relative) found->target = end + int32_at(at + found->modrm + 1);
    else if (form == 'd' || found->flow == TRANSACTION) found->target = end + int32_at(at + next - 4);
    else if (form == 'b') found->target = end + (int8_t)at[next - 1];
    int is_far = !found->map && found->opcode == 0xff && (reg == 3 || reg == 5);
    return next <= 15 && !is_far && !(found->is_relative && found->is_short_address);
}
