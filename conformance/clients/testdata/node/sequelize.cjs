// Drives Sequelize as a small application would, and prints what it finds.
const { Sequelize, DataTypes, Transaction } = require("sequelize");

async function main() {
  const db = new Sequelize(process.env.DATABASE_URL, { logging: false });
  const Site = db.define("site", { name: { type: DataTypes.STRING(40), unique: true, allowNull: false }, extra: { type: DataTypes.JSONB, comment: "anything" } });
  const columns = { serial: DataTypes.STRING, limit: DataTypes.DECIMAL(5, 1), checks: { type: DataTypes.INTEGER, defaultValue: 0 } };
  const Probe = db.define("probe", columns, { indexes: [{ fields: ["serial"] }] });
  Site.hasMany(Probe, { onDelete: "CASCADE" });
  Probe.belongsTo(Site);
  await db.sync({ force: true });
  await db.sync({ alter: true });

  const site = await Site.create({ name: "north", extra: { floor: 2 } });
  await Probe.bulkCreate([{ serial: "a", limit: -15, siteId: site.id }, { serial: "b", limit: 4.5, siteId: site.id }]);
  await Site.upsert({ id: site.id, name: "north", extra: { floor: 3 } });
  const check = () => db.transaction(async (transaction) => {
    const probe = await Probe.findOne({ where: { serial: "a" }, lock: true, transaction });
    await probe.update({ checks: probe.checks + 1 }, { transaction });
  });
  await Promise.all([check(), check(), check(), check()]);
  await db.transaction({ isolationLevel: Transaction.ISOLATION_LEVELS.REPEATABLE_READ },
    (transaction) => Probe.increment("checks", { where: { serial: "b" }, transaction }));
  const found = await Site.findOne({ where: { "extra.floor": 3 }, include: Probe, order: [[Probe, "serial"]] });
  console.log(found.probes.map((probe) => [probe.serial, probe.limit, probe.checks].join(" ")).join("\n"));
  console.log((await Site.findCreateFind({ where: { name: "south" } }))[1]);
  console.log(await Site.create({ name: "north" }).catch((error) => error.name));

  const schema = db.getQueryInterface();
  console.log(JSON.stringify(await schema.describeTable("sites")));
  console.log((await schema.showIndex("probes")).map((index) => index.name).sort().join(" "));
  console.log((await schema.getForeignKeyReferencesForTable("probes")).map((key) => key.columnName + " " + key.referencedTableName).join());
  await site.destroy();
  console.log(await Probe.count());
  await db.drop();
  await db.close();
}

main().catch((error) => { console.error(error.message, error.sql); process.exit(1); });
