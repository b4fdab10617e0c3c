// Prints the seconds from importing the package to holding the Blob, in a process that has run nothing before.

const start = performance.now();
const { convert } = await import('lowtorch');
await convert(process.argv[2], JSON.parse(process.argv[3] ?? '{}'));
console.log((performance.now() - start) / 1000);
