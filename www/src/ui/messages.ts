// The library's messages advise programmers. These are the same in the words of the page's own controls.

const REWORDINGS: [RegExp, string][] = [
  [
    /(?:in the file|in) (\S+?)(?: too)?\. (?:Pass that as externalData|Add \{ path, data \} for it to externalData|Pass externalData as a list of \{ path, data \})/g,
    'in $1. Drop $1 too',
  ],
  [/Pass that as externalData/g, 'Drop that file too'],
  [/If you trust it, pass it as externalData/g, 'If you trust it, download both files and drop them together'],
  [/Describe them in order with the option inputs.*/gs, 'Describe them under Input sizes, in the Convert tab.'],
  [/,? with the option inputs,?/g, ' under Input sizes'],
  [/Check the option inputs/g, 'Check the Input sizes'],
  [/\binputs has too (few|many) items/g, 'Input sizes has too $1 rows'],
  [/Leave the option method out|Set the option method to one of \{.*\}/g, 'Choose another method'],
  [/With the option precision/g, 'With float32 as the type of the arithmetic'],
  [/For a number that a run feeds, give its type and no dims/g, 'For a number that each run feeds, choose its type'],
  [/\binspect lists the values/g, 'The Graph tab shows the values'],
  [/or exclude less/g, 'or leave out less'],
  [/ ?`lowtorch ops` lists the operators that convert\.?/g, ''],
  [/Write it to a file with convertToStream/g, 'Convert it into a folder'],
  [/Add it to the feeds \(--feed NAME=FILE\)/g, 'Add it to the .npz file'],
  [/\bexpected holds no output/g, "the file of PyTorch's outputs holds none of the model's"],
  [/\b(in|for|read) feeds\b/g, '$1 the file of inputs'],
  [/\b(in|for|read) expected\b/g, "$1 the file of PyTorch's outputs"],
  [/\binputNames\b/g, 'Names of the inputs'],
  [/\boutputNames\b/g, 'Names of the outputs'],
  [/\bcutAt\b/g, 'End at'],
  [
    /If it needs a token, send one with a Request or the option fetch/g,
    'If it needs a sign-in, download it and open the file',
  ],
  [/download it and pass the file/g, 'download it and open the file'],
  [/, or pass a URL or a Request, whose downloads resume/g, ''],
  [/lowtorch's sessions check that/g, 'lowtorch checks that when it runs the file'],
  [/Only a session of the PyTorch file checks them/g, 'They are checked only when lowtorch runs the PyTorch file'],
  [/Release other sessions, or use/g, 'Close other tabs, or use'],
  [/Start it again, in a new session/g, 'Open the model again'],
];

/** Any other first word may be a name, whose case must stay. */
const ORDINARY_START =
  /^(the|this|that|an?|it|its|no|not|none|could|cannot|there|only|memory|opset|axis|input|inputs|output|give|some|all|one|two|weights)\s/;

export function forPage(message: string): string {
  const reworded = REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), message);
  return reworded.replace(ORDINARY_START, (start) => start.charAt(0).toUpperCase() + start.slice(1));
}
