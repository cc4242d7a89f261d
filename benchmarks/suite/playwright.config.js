const { MODE, CHROMIUM } = process.env;
const getRetention = (mode) => (MODE === mode ? 'retain-on-failure' : 'off');

module.exports = {
  fullyParallel: true,
  use: { launchOptions: { executablePath: CHROMIUM }, video: getRetention('C'), trace: getRetention('D') },
};
