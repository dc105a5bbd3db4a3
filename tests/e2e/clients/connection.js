// Each program here is run with the node's host and port, and fails by throwing.
const [host, port] = process.argv.slice(2);

module.exports = { host, port: Number(port) };
