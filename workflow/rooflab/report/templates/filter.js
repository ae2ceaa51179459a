// Turns the text of a table's filter into a test of a row, or throws an Error that says why not.
// A row is the list of its cells' texts.
const { amount, rowFilter } = (() => {
  const PREFIXES = { n: 1e-9, µ: 1e-6, μ: 1e-6, u: 1e-6, m: 1e-3, k: 1e3, K: 1e3, M: 1e6, G: 1e9,
    T: 1e12, P: 1e15, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };
  const UNITS = new Map([["%", ["%", 1]], ["×", ["", 1]], ["x", ["", 1]], ["bits", ["", 1]],
    ["min", ["s", 60]], ["h", ["s", 3600]]]);
  for (const base of ["s", "B", "B/s", "FLOP/s", "OP/s"]) {
    for (const [prefix, factor] of [["", 1], ...Object.entries(PREFIXES)]) {
      // A time has only the small prefixes and the others only the large, so case never matters.
      if (factor !== 1 && (base === "s") !== factor < 1) continue;
      UNITS.set((prefix + base).toLowerCase(), [base, factor]);
    }
  }
  const NUMBER = /^[≈<>≤≥±\s]*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)(?![\d.])/i;
  const MULTIPLE = /^(?:[kKMG]|[KMG]i)(?=$|[\s,;])/;
  const SIGNS = { "<": (d) => d < 0, "<=": (d) => d <= 0, "≤": (d) => d <= 0, ">": (d) => d > 0,
    ">=": (d) => d >= 0, "≥": (d) => d >= 0, "=": (d) => d === 0, "==": (d) => d === 0,
    "!=": (d) => d !== 0, "≠": (d) => d !== 0 };
  const SIGN = /^\s*([<>=!≤≥≠]+)\s*/;

  // Reads "1.5 ms" at the start of a text as { value: 0.0015, unit: "s" }, with the text after it.
  const quantity = (text) => {
    const [whole, digits] = NUMBER.exec(text) ?? [];
    if (!whole) return null;
    const [number, rest] = [Number(digits), text.slice(whole.length)];
    const [spelled, name] = /^\s*([^\s,;()]*)/.exec(rest);
    const [unit, factor] = UNITS.get(name.toLowerCase()) ?? [];
    if (factor) return { value: number * factor, unit, rest: rest.slice(spelled.length) };
    const [multiple] = MULTIPLE.exec(rest) ?? [];
    if (multiple) return { value: number * PREFIXES[multiple], unit: "", rest: rest.slice(multiple.length) };
    return /^($|[\s,;])/.test(rest) ? { value: number, unit: "", rest } : null;
  };

  // A comma in a typed number may separate thousands, as in n>1,200, or be a decimal mark, as in
  // time<1,5 ms. Where it could be either, or make a list, as in n=8,16, the filter is refused.
  const withoutCommas = (text, cells, isEquality) =>
    text.replace(/^[-+]?\d+(?:,\d+)+/, (digits) => {
      const isGrouped = /^[-+]?[1-9]\d{0,2}(,\d{3})+$/.test(digits);
      const isWhole = cells.every((cell) => /^-?\d+$/.test(cell));
      if (isWhole && isGrouped) return digits.replaceAll(",", "");
      if (!(isWhole && isEquality) && !isGrouped && digits.split(",").length === 2) return digits.replace(",", ".");
      throw new Error(`write one number without a comma in place of "${digits}"`);
    });

  const folded = (text) => text.trim().toLowerCase().replace(/[\s_]+/g, " ");

  const bare = (name) => folded(name).replace(/[ -]/g, "");

  const startsWithWord = (text, word) =>
    word !== "" && text.toLowerCase().startsWith(word.toLowerCase()) && /^($|[\s,;])/.test(text.slice(word.length));

  // A name is a heading, or an axis inside a point's name, such as the C of "conv C=1 K=3".
  const field = (name, headings, rows) => {
    for (const same of [(text) => text === name, (text) => bare(text) === bare(name)]) {
      const column = headings.findIndex(same);
      if (column >= 0) return { read: (cells) => cells[column] ?? "", heading: headings[column] };
      const read = (cells) => {
        for (const cell of cells.filter((each) => each.includes("="))) {
          for (const [, axis, value] of cell.matchAll(/(?:^|\s)([^\s=]+)=([^\s,;]+)/g)) if (same(axis)) return value;
        }
        return "";
      };
      if (rows.some(read)) return { read, heading: name };
    }
    return null;
  };

  // Returns the test of one comparison, and the text after its value.
  const comparison = ({ read, heading }, sign, text, rows) => {
    const holds = SIGNS[sign];
    if (!holds) throw new Error(`"${sign}" is not one of =, !=, <, <=, > and >=`);
    const cells = [...new Set(rows.map(read))].filter(Boolean);
    const isEquality = holds(-1) === holds(1);
    const example = cells.find(quantity);
    const spelled = cells.filter((cell) => startsWithWord(text, cell)).sort((a, b) => b.length - a.length)[0];
    const isText = isEquality && spelled?.includes(",");
    const asked = isText ? null : quantity(example ? withoutCommas(text, cells, isEquality) : text);
    if (isEquality && !(asked && example && (!spelled || quantity(spelled)?.rest === ""))) {
      const [whole, quoted, word] = /^"([^"]*)"|^([^\s,;]+)/.exec(text) ?? [];
      if (!whole) throw new Error(`a value must follow "${heading}${sign}"`);
      const wanted = folded(spelled ?? quoted ?? word);
      return [(row) => holds(Number(folded(read(row)) !== wanted)), text.slice((spelled ?? whole).length)];
    }
    if (!asked) throw new Error(`a number must follow "${heading}${sign}"`);
    if (!example) throw new Error(`"${heading}" holds no numbers`);
    // A column such as GB/s has its unit in the heading.
    const [headingUnit, factor] = UNITS.get(heading.toLowerCase()) ?? [];
    const inHeading = asked.unit !== "" && asked.unit === headingUnit && heading.includes("/");
    if (!inHeading && !cells.some((cell) => quantity(cell)?.unit === asked.unit)) {
      throw new Error(`write the value for "${heading}" as the table does, such as ${example.replace(/ (\(|of ).*/, "")}`);
    }
    const wanted = inHeading ? asked.value / factor : asked.value;
    const test = (row) => {
      const own = quantity(read(row));
      if (!own || !(inHeading || own.unit === asked.unit)) return isEquality && holds(1);
      return holds(Math.abs(own.value - wanted) <= 1e-12 * Math.abs(wanted) ? 0 : own.value - wanted);
    };
    return [test, asked.rest];
  };

  const rowFilter = (typed, headings, rows) => {
    const tests = [];
    for (let text = typed; (text = text.replace(/^([\s,;]|&&?|and(?=\s))+/i, "")); ) {
      // A heading may have spaces, so all the text before the next sign is tried as a name first.
      const [before, word] = [/^[^<>=!≤≥≠]*/.exec(text)[0], /^[^\s,;<>=!≤≥≠]*/.exec(text)[0]];
      const name = before !== text && headings.some((each) => bare(each) === bare(before)) ? before : word;
      const [spelled, sign] = SIGN.exec(text.slice(name.length)) ?? [];
      if (sign) {
        if (!name.trim()) throw new Error(`a column's name must come before "${sign}"`);
        const found = field(name.trim(), headings, rows);
        if (!found) throw new Error(`this table has no column or axis "${name.trim()}"`);
        let test;
        [test, text] = comparison(found, sign, text.slice(name.length + spelled.length), rows);
        tests.push(test);
      } else if (/^(or|not|\|\|?)$/i.test(word)) {
        throw new Error(`"${word}" is not supported, since a row must match every part`);
      } else {
        tests.push((cells) => cells.some((cell) => cell.toLowerCase().includes(word.toLowerCase())));
        text = text.slice(word.length);
      }
    }
    return (cells) => tests.every((test) => test(cells));
  };

  return { amount: (text) => quantity(text)?.value ?? NaN, rowFilter };
})();
