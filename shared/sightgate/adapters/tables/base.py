from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData()
# SQLite counts up only in a column of exactly this type.
Serial = BigInteger().with_variant(Integer, "sqlite")
