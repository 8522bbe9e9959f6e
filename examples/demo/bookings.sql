CREATE TABLE bookings (
  id bigint PRIMARY KEY AUTOINCREMENT,
  flight bigint NOT NULL,
  email string NOT NULL,
  fare decimal(8,2) NOT NULL CHECK (fare >= 0),
  UNIQUE (flight, email)
) TBLPROPERTIES ('commit.policy' = 'seats')
